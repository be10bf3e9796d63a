"""Small sends that share a disk write."""

import asyncio

import numpy as np

from echosphere_client import AsyncClient
from echosphere_client.errors import BadInput
from tests.support.decisions import assert_same, collect


def test_each_of_many_producers_gets_its_own_answer(server, client, model, trained, radar):
    profiles, bad = np.abs(radar.echoes(60, seed=5).profiles), [7, 31]
    profiles[bad] = 0

    async def send_all():
        async with AsyncClient(server.url) as producer:
            sends = (producer.send(model, profile) for profile in profiles)
            return await asyncio.gather(*sends, return_exceptions=True)

    answers = asyncio.run(send_all())
    assert [at for at, answer in enumerate(answers) if isinstance(answer, BadInput)] == bad
    ids = [answer[0] for answer in answers if isinstance(answer, list)]
    assert_same(collect(client, model, ids), trained.recognize(np.delete(profiles, bad, axis=0)))
