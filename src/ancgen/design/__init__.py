"""From measurements to the quietest controller that a board can run. `tuning` holds the whole sequence."""
