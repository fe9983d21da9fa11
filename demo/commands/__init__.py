"""The subcommands of `summlab`."""
