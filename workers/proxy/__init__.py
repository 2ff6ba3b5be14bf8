"""`bridge: proxy`: sight from an engine's model traffic. Only the proxy's own process imports the HTTP library."""
