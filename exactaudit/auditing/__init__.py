"""Running an audit: black boxes, the log, the random draws that hold for any model, and the result."""
