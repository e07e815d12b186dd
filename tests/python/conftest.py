import pytest
from helpers import encode, noise, write
from loading import AUGMENT

import calotype as ct
from calotype import transforms as T


@pytest.fixture
def images():
    for k in range(23):
        write(f"in/{'abc'[k % 3]}/{k:02}.jpg", encode(noise(60 + k, 50, 3, seed=k), "JPEG"))
    return ct.Images("in")


def with_python_step(transform):
    return T.Compose([*transform.transforms[:1], lambda image: image, *transform.transforms[1:]])


@pytest.fixture(params=["native", "python"])
def augment(request):
    return AUGMENT if request.param == "native" else with_python_step(AUGMENT)
