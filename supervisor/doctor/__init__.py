"""`inview doctor`: proves what works on this machine, with real engines and no paid call. See docs/doctor.md."""
