"""Models of links, with no clock.

- `path_loss`: the loss over a distance.
- `fading`: the random gain on top of it. `waves` adds up the waves of a Doppler shift.
- `interference`: noise, and interference of a fixed level.
- `reuse`: which stations share a carrier.
- `over_the_air`: analog aggregation by truncated inversion.
- `lost_updates`: when an update is lost on the air.
- `ergodic`: the mean rate over a fading.
- `radio`: a scenario's `radio` section, which turns gains, powers and bands into rates.
- `placement`: the area's shape, and layouts of base stations.
- `mobility`: where devices are over time.
- `traces`: rates that are given, and change with time.
"""
