"""Settings, the recipes that they make, and the small languages of flags."""
