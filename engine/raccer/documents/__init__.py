"""The file formats that users keep."""
