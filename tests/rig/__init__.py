"""The test rig: real servers, test models and fakes. `tests/conftest.py` lists the fixtures that hand them out."""
