"""What every other folder shares: errors, units, parameters, random streams and the schedule."""
