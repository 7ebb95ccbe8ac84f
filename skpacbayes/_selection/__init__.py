"""Model selection by the bound."""
