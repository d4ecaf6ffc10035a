"""What the routes and the command line both call."""
