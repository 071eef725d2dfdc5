"""Pages to send on, and the evidence that lies beside them."""
