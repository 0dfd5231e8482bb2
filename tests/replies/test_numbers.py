import pytest

from quantsight_tasks.replies.numbers import parse_number, unit_in_answer
from quantsight_tasks.replies.units import unit_in_question


@pytest.mark.parametrize(
    ("answer", "value", "unit"),
    [
        ("5400 L", 5400, "L"),
        ("87 km", 87, "km"),
        *[(f"14 {unit}", 14, unit) for unit in ("km ** 2", "m ** 2", "km ^ 2", "km^(2)", "m^{3}")],
        *[(f"14 {unit}", 14, unit) for unit in ("mm2", "meter ** 3 / second", "kg / m ** 3")],
        ("1.4 million km ** 2", 1.4e6, "km ** 2"),
        ("14 ft²", 14, "ft2"),
        ("14 m³ s⁻¹", 14, "m3 s-1"),
        ("12 °C", 12, "°C"),
        ("9 m/s", 9, "m/s"),
        ("3 millimetres", 3, "millimetres"),
        ("1.2 million tonnes", 1.2e6, "tonnes"),
        ("3M people", 3e6, "people"),
        ("2 Mrd", 2e9, ""),
        ("42万", 420_000, ""),
        ("12%", 12, ""),
    ],
)
def test_an_answer_keeps_the_unit_written_after_it(answer, value, unit):
    assert unit_in_answer(answer) == unit
    assert parse_number(answer, unit) == value


@pytest.mark.parametrize(
    "answer", ["0.25 M", "300 K", "5 m", "5 t", "2 miljoner", "7 or so", "14 ** 2", "2 km ** 2.5"]
)
def test_an_answer_whose_word_could_be_a_scale_is_refused(answer):
    with pytest.raises(ValueError, match=r"scale or a unit|plain number"):
        parse_number(answer, unit_in_answer(answer))


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("0.25 M", "M", 0.25),
        ("0.25 M", "mol/L", 0.25),
        ("2.5 M", "passengers", 2.5e6),
        ("2.5 million", "M passengers", 2.5),
        ("1.2万亿", "yuan", 1.2e12),
        ("3,1 млн", "", None),
        ("3.1 млн", "", 3.1e6),
        ("3 mil millones", "euros", None),
        ("3 billones", "euros", None),
        ("3 兆", "yen", None),
        ("3 만", "won", None),
        ("3 jt", "rupiah", None),
        ("3 grand", "USD", None),
        ("3 USD M", "USD", None),
        ("3 tonnes miljoner", "tonnes", None),
        ("3 L", "rupees", None),
        ("3 GB", "terabytes", None),
        ("3 gallons", "litres", None),
        ("3‰", "percent", None),
        ("100¹", "", None),
        ("R17.5", "South African rand per US dollar", 17.5),
        ("17.5 ZAR/USD", "South African rand per US dollar", 17.5),
        ("425 ppm", "parts per million", 425),
        ("12 crimes", "reported incidents", 12),
    ],
)
def test_a_word_after_a_number_is_converted_or_refused(text, unit, value):
    if value is None:
        with pytest.raises(ValueError, match=r"scale|unit|plain number|ambiguous"):
            parse_number(text, unit)
    else:
        assert parse_number(text, unit) == value


@pytest.mark.parametrize(
    ("question", "unit"),
    [
        ("What will revenue (in fiscal year 2026) be (in billion USD)?", "billion USD"),
        ("How much power (in the last 30 days) will be made (in GWh)?", "GWh"),
        ("How many claims (in the week ending 5 May) will there be?", ""),
        ("How many goals (in the second half) will there be?", ""),
        ("How many sales (in Q3 of year 2026) will there be?", ""),
        ("How long will the strike last (in days)?", "days"),
        ("How long will the strike last (in calendar days)?", "calendar days"),
        ("What will it cost (in 2025 dollars)?", "2025 dollars"),
    ],
)
def test_a_period_is_not_a_unit(question, unit):
    assert unit_in_question(question) == unit
