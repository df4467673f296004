"""The pages of `ddcassi view` and `ddcassi live`, and the server that they share."""

from typing import Annotated

from typer import Option

Port = Annotated[int, Option(min=0, max=65535, metavar="N", help="The port on 127.0.0.1; 0 takes a free one.")]
Browser = Annotated[bool, Option("--browser/--no-browser", help="Open the page, or only print its address.")]
