from tests.service.review.conftest import *  # noqa: F403
