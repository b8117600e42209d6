"""The shapes of work that a production cluster has, and two cores with a local disk lack."""
