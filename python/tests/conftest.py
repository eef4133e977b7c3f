import signal

# A shell starts a job in the background deaf to Ctrl-C, which some tests send themselves.
signal.signal(signal.SIGINT, signal.default_int_handler)
