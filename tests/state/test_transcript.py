from dataclasses import replace

from regreen.state.slack import Fate, Said, Transcript


def test_what_was_said_is_replaced_found_and_pruned(state):
    transcript, shop = Transcript(state), state.register_path("acme/shop")
    head = transcript.save(Said("C0CI", "insight/broken-1", shop.id, insight="broken-1", at=1.5))
    head = transcript.save(replace(head, status=Fate.SENT, ts="1.500000"))
    heard = transcript.save(Said("C0CI", "heard/3", thread="2.000000", words="Why?", at=3))
    assert transcript.find(channel="C0CI") == [head, heard]
    threads = [("C0CI", "1.500000"), ("C0CI", "2.000000"), ("C0ELSE", "1.500000")]
    assert [transcript.is_our_thread(*each) for each in threads] == [True, True, False]
    transcript.prune(4)
    assert transcript.find() == [head]
    state.forget(shop)
    assert transcript.find() == []
