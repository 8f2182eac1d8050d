"""The fourth stage: the final pose, submaps and the maps composed from them."""
