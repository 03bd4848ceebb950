"""Turns loops into recurrent nodes and Scans. It reads bodies as the handlers left them."""

from converter.optimizer.loops.recurrence import native_rnns
from converter.optimizer.loops.scans import scans
from converter.optimizer.loops.unrolled import unrolled_rnns

__all__ = ["native_rnns", "scans", "unrolled_rnns"]
