"""`firesteel report`: where an application's task time went, from Spark's event log."""
