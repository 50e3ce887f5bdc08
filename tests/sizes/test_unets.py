"""U-Nets that make their two paths fit at any size, in the ways that published ones do."""

import pytest

import symconv as sc

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

from tests.sizes.test_modules import FLIP, LINE, Lambda, cases_of, interior  # noqa: E402


def unet(fit, depth, ndim):
    def level(x, pool, inner, up):
        return x + fit(up(inner(pool(x))), x)

    net = nn.Identity()
    for _ in range(depth):
        net = Lambda(level, getattr(nn, f"MaxPool{ndim}d")(2), net, getattr(nn, f"ConvTranspose{ndim}d")(1, 1, 2, 2))
    return net


def by_the_difference(x, skip):
    gaps = [wanted - side for side, wanted in zip(x.shape[:1:-1], skip.shape[:1:-1], strict=True)]
    return F.pad(x, [amount for gap in gaps for amount in (gap // 2, gap - gap // 2)])


def by_a_list(x, skip):
    amounts = [0] * (2 * x.ndim - 4)
    for axis in range(x.ndim - 2):
        if skip.shape[-axis - 1] != x.shape[-axis - 1]:
            amounts[2 * axis + 1] = 1
    return F.pad(x, amounts, "replicate")


def by_a_choice(x, skip):
    return F.pad(x, [amount for side in skip.shape[:1:-1] for amount in (0, 1 if side % 2 else 0)])


def by_names(x, skip):
    depth, height, width = skip.shape[2:]
    back = right = 0
    if depth % 2 == 1:
        back = 1
    if height > x.shape[3]:  # noqa: SIM108
        bottom = 1
    else:
        bottom = 0
    if width % 2:
        right += 1
    return F.pad(x, (0, right, 0, bottom, 0, back))


@pytest.mark.parametrize("fit", [by_the_difference, by_a_list, by_a_choice, by_names])
def test_one_case_covers_all_remainders_of_three_axes(fit):
    code = fit.__code__
    result = sc.prove(unet(fit, 4, 3), interior(16, 16, 16), (1, 1, None, None, None))
    assert result.proof.verify() and cases_of(result) == 1 and (1, 1, 67, 90, 77) in result.sizes
    assert fit.__code__ is code


def test_a_recompiled_branch_still_tells_the_sizes_apart():
    sizes = sc.prove(
        Lambda(lambda x: by_a_list(F.interpolate(F.max_pool1d(x, 2), scale_factor=2), x)), FLIP, LINE
    ).sizes
    assert [side for side in range(4, 12) if (1, 1, side) in sizes] == [4, 6, 8, 10]


def by_a_setting(x, skip, is_even_only=False):
    if is_even_only:
        extra = 0
    if not is_even_only:
        extra = 0
    if skip.shape[-1] % 2:
        extra += 1
    return F.pad(x, (0, extra))


def test_a_recompiled_branch_may_bind_a_name_for_the_first_time():
    result = sc.prove(unet(by_a_setting, 2, 1), interior(4), LINE)
    assert result.proof.verify() and cases_of(result) == 1


def test_a_function_without_source_is_followed_case_by_case():
    scope = {"F": F}
    exec("def fit(x, skip): return F.pad(x, (0, 1 if skip.shape[-1] % 2 else 0))", scope)
    result = sc.prove(unet(scope["fit"], 2, 1), interior(4), LINE)
    assert result.proof.verify() and cases_of(result) == 4


def test_a_unet_that_interpolates_to_the_size_of_the_skip():
    net = unet(lambda x, skip: F.interpolate(x, skip.shape[2:], mode="bilinear"), 3, 2)
    result = sc.check(net, interior(8, 8), (1, 1, None, None))
    assert result.verdict == "refuted" and any(side % 8 for side in result.counterexample.image.shape[2:])
    assert str(result.sizes) == "(1, 1, n, m) with n = 0 (mod 8), n >= 16 and m = 0 (mod 8), m >= 16"
