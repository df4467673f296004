"""GenICam cameras, through harvesters and a vendor's GenTL producer."""

from .camera import GenicamCamera
from .producers import FoundCamera, find_cameras, usb_memory_advice

__all__ = ["FoundCamera", "GenicamCamera", "find_cameras", "usb_memory_advice"]
