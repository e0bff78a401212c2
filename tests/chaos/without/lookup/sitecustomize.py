"""On PYTHONPATH, this makes Signalbox post again after an uncertain send, without looking first."""

from unittest.mock import patch


async def _nothing(courier, parcel):
    return None


patch("router.github.comments.CommentCourier.find", _nothing).start()
patch("router.slack.courier.SlackCourier.find", _nothing).start()
