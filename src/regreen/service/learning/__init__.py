"""What became of answers and fixes, and what follows from that."""
