# The engine that ships with inview, for the demo and the tests. It needs no account.
command: ["{python}", -P, -m, inview.workers.fake]
engine: fake
bridge: hooks
