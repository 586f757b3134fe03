"""What joins the state to the canvas: the model in use, the open session and the work done in the background."""
