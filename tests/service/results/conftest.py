import pytest
from PIL.ImageDraw import ImageDraw


@pytest.fixture
def drawn(monkeypatch):
    """Collects all that is written on cards. Each piece must lie on the page, and on no other."""
    pieces, boxes, text = [], [], ImageDraw.text

    def record(self, place, words, fill=None, font=None, anchor=None, **options):
        left, top, right, bottom = box = self.textbbox(place, words, font, anchor)
        assert 0 <= left < right <= self.im.size[0]
        assert 0 <= top < bottom <= self.im.size[1]
        for (x0, y0, x1, y1), other in ((b, w) for page, b, w in boxes if page is self.im):
            assert right <= x0 or x1 <= left or bottom <= y0 or y1 <= top, (words, other)
        boxes.append((self.im, box, words))
        pieces.append(words)
        text(self, place, words, fill, font, anchor, **options)

    monkeypatch.setattr(ImageDraw, "text", record)
    return pieces
