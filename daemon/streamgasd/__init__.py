"""The streamgas daemon and command line."""
