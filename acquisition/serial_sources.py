"""Light sources on a serial port."""

import logging
import re
import time
from abc import abstractmethod
from collections.abc import Callable

import serial

from ..core import DeviceError, InputError
from ..rigs import SourceSpec
from .light import Ask, LightSource

_TOLERANCE_NM = 0.25
_WARM_UP_S = 900
_POLL_S = 0.1
_NUMBER = r"(\d+\.?\d*)"

log = logging.getLogger(__name__)


class SerialSource(LightSource):
    """Text commands at 8N1. Every wavelength is read back, and every wait has a deadline."""

    name: str
    baud: int
    newline = "\r"

    def __init__(self, spec: SourceSpec, ask: Ask) -> None:
        super().__init__(spec)
        if spec.port is None:
            raise InputError(f"The {self.name} needs source.port in the rig; 'ddcassi devices' lists the ports.")
        self._ask = ask
        self._capped = False
        try:
            self._port = serial.Serial(
                spec.port,
                spec.baud or self.baud,
                timeout=_POLL_S,
                write_timeout=spec.timeout_s,
                exclusive=True,
            )
        except (OSError, ValueError) as error:
            raise DeviceError(
                f"Cannot open {spec.port} for the {self.name} ({error}); check source.port in the rig, "
                "and that you may use the port and no other program has it."
            ) from error
        try:
            self._port.reset_input_buffer()
            self._prepare()
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def _prepare(self) -> None:
        """Put the instrument under our control, wait until it is ready, and learn its range."""

    @abstractmethod
    def _move(self, wavelength_nm: float) -> float:
        """Tune, and return the wavelength that the instrument reports when it has stopped."""

    def _select(self, wavelength_nm: float) -> None:
        if self._capped:
            self._ask("Uncap the lens")
            self._capped = False
        reached_nm = self._move(wavelength_nm)
        if abs(reached_nm - wavelength_nm) > _TOLERANCE_NM:
            raise DeviceError(
                f"The {self.name} went to {reached_nm:g} nm when asked for {wavelength_nm:g}; "
                "use wavelengths on its own steps."
            )

    def dark(self) -> None:
        """A liquid-crystal filter always passes some light, so the lens must be capped."""
        self._ask("Cap the lens")
        self._capped = True

    def close(self) -> None:
        self._port.close()

    def _exchange(self, sent: str, answer: str) -> re.Match[str]:
        """Send text, and read until all that has come matches the pattern `answer`."""
        deadline = time.monotonic() + self.spec.timeout_s
        heard = ""
        try:
            self._port.write(sent.encode("ascii"))
            while not (match := re.search(answer, heard, re.DOTALL)):
                if time.monotonic() > deadline or len(heard) > 1000:
                    raise DeviceError(
                        f"The {self.name} on {self.spec.port} answered {sent.strip()} with "
                        f"{repr(heard[:40]) if heard else 'nothing'}; check its power, port and baud rate."
                    )
                heard += self._port.read(1).decode("latin-1")
        except OSError as error:
            raise DeviceError(f"The {self.name} on {self.spec.port} is gone; check its cable.") from error
        return match

    def _echoed(self, command: str, answered: bool = False) -> str:
        """For instruments that repeat each command, and then answer on a line of its own."""
        line = rf"(.*?){self.newline}"
        return self._exchange(command + self.newline, re.escape(command) + line * (1 + answered))[1 + answered]

    def _numbers(self, answer: str, pattern: str = _NUMBER) -> list[float]:
        if not (match := re.search(pattern, answer)):
            raise DeviceError(f"The {self.name} gave the unexpected answer {answer.strip()!r}; check source.driver.")
        return [float(number) for number in match.groups()]

    def _wait(self, ready: Callable[[], bool], state: str, limit_s: float) -> None:
        deadline = time.monotonic() + limit_s
        while not ready():
            if time.monotonic() > deadline:
                raise DeviceError(f"The {self.name} is still {state} after {limit_s:g} s; restart it.")
            time.sleep(_POLL_S)


class Kurios(SerialSource):
    """Thorlabs' liquid-crystal filter. Each answer ends with the prompt `>`."""

    name, baud = "Kurios", 115200

    def _command(self, command: str) -> str:
        answer = self._exchange(command + self.newline, r"(.*)>")[1]
        if fault := re.search(r"CMD_\w+", answer):
            raise DeviceError(f"The Kurios refused {command} with {fault[0]}; check its mode and range.")
        return answer

    def _prepare(self) -> None:
        self._exchange(self.newline, ">")  # ends whatever another program left half typed
        limits = self._command("SP?")
        low, high = (self._numbers(limits, f"WL{end}={_NUMBER}")[0] for end in ("min", "max"))
        self.range_nm = (low, high)
        if not self._warm():
            log.info("Waiting for the Kurios to warm up.")
            self._wait(self._warm, "warming up", _WARM_UP_S)
        self._command("OM=1")

    def _warm(self) -> bool:
        return self._numbers(self._command("ST?"), r"ST=(\d)") == [2]

    def _move(self, wavelength_nm: float) -> float:
        self._command(f"WL={wavelength_nm:.3f}")
        return self._numbers(self._command("WL?"), f"WL={_NUMBER}")[0]


class VariSpec(SerialSource):
    """CRi's liquid-crystal filter. `!` and `@` act at once, with no carriage return."""

    name, baud = "VariSpec", 115200

    def _prepare(self) -> None:
        for command in ("B0", "G0", "R1"):  # normal answers, ignore the sync port, clear any fault
            self._echoed(command)
        low, high = self._numbers(self._echoed("V?", answered=True), rf"\d\s+{_NUMBER}\s+{_NUMBER}")
        self.range_nm = (low, high)
        for bit, command, task in ((2, "E1", "exercising"), (1, "I1", "initialising")):
            if not ord(self._exchange("@", "@(.)")[1]) & bit:
                log.info("The VariSpec is %s its liquid crystals.", task)
                self._finish(command, task, _WARM_UP_S)

    def _finish(self, command: str, task: str, limit_s: float) -> None:
        self._echoed(command)
        self._wait(lambda: self._exchange("!", "!([<>])")[1] == ">", task, limit_s)
        if fault := self._numbers(self._echoed("R?", answered=True))[0]:
            self._echoed("R1")
            raise DeviceError(f"The VariSpec reports fault {fault:g} after {command}; look it up in its manual.")

    def _move(self, wavelength_nm: float) -> float:
        self._finish(f"W {wavelength_nm:.3f}", "tuning", self.spec.timeout_s)
        return self._numbers(self._echoed("W?", answered=True))[0]


class Cornerstone(SerialSource):
    """Newport's Cornerstone 260 monochromator. It answers a query only once the grating has stopped."""

    name, baud, newline = "Cornerstone", 9600, "\r\n"
    _ALREADY_THERE = 7

    def _command(self, command: str) -> None:
        self._echoed(command)
        if (fault := self._fault()) not in (None, self._ALREADY_THERE):
            raise DeviceError(f"The Cornerstone reports error {fault:g} after {command}; look it up in its manual.")

    def _fault(self) -> float | None:
        if not self._numbers(self._echoed("STB?", answered=True))[0]:
            return None
        return self._numbers(self._echoed("ERROR?", answered=True))[0]

    def _prepare(self) -> None:
        self._echoed("HANDSHAKE 0")
        self._fault()  # reading an old one clears it
        self._command("UNITS NM")

    def _move(self, wavelength_nm: float) -> float:
        self._command(f"GOWAVE {wavelength_nm:.3f}")
        self._command("SHUTTER O")
        return self._numbers(self._echoed("WAVE?", answered=True))[0]

    def dark(self) -> None:
        self._command("SHUTTER C")
        self._settle()


DRIVERS: dict[str, Callable[[SourceSpec, Ask], LightSource]] = {
    "kurios": Kurios,
    "varispec": VariSpec,
    "cornerstone": Cornerstone,
}
