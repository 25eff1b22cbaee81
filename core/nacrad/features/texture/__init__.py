"""The texture families share these grey levels, neighbourhoods and matrices."""
