"""What scoring gives its users: predictions, and a page of them."""
