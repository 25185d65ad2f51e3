import pytest


@pytest.fixture(params=["fast", "z3"])
def engine(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["right", "wrong"])
def wrong(request):
    return request.param
