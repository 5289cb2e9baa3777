"""The command line. Each module holds a few related commands, and `app` lists them."""
