"""The pictures. This folder is also installed by itself, for `kickdrift plot` where there is no
Python package, so it imports nothing from above."""
