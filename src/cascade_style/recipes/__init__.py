"""Recipes: methods as versioned TOML. `documents` reads them without torch; `build` turns them into methods."""
