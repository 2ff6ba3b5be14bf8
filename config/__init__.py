"""The team as the owner describes it: schema, loader, presets and folders."""
