"""The metrics as data, and the procedures that grade them."""
