"""Writing pictures."""

from matplotlib.image import imread

from safdno_io.figures import new_figure, save_figure


def test_a_label_over_the_edge_is_kept_whole(tmp_path):
    figure = new_figure(2, 2)
    figure.text(-0.1, 0.5, "████")
    save_figure(figure, tmp_path / "label.png")
    image = imread(tmp_path / "label.png")
    assert image.min() == 0
    assert image[:, 0].min() == 1
