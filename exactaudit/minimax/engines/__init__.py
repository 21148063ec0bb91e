"""The methods that raise the lower bound on Cost or lower the upper bound. `minimax/portfolio.py` lists them."""
