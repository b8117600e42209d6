"""Work typical of a production cluster: many slots, an object store and wide shuffles."""
