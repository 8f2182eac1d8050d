"""What each sensor says of the motion, as residuals with their Jacobians."""
