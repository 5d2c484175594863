"""What a command needs to know about its call, whether from the command line or from Python."""
