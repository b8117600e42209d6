"""`firesteel compare` and `firesteel.compare`: the same work with Firesteel on and off."""
