"""Machine code for graphs and for the samplers that call them."""
