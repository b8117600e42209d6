use chrono::{Datelike, Months, NaiveDate};
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;

use crate::calls::{as_texts, compute, draw, flags, map, numbers, zip_with};

type Part = fn(&NaiveDate) -> u32;

/// From the year 1 to 9500.
fn days() -> Vec<Option<i32>> {
    draw(1, |random| random.next_below(3_470_000) as i32 - 719_162)
}

fn dates() -> Vec<Option<NaiveDate>> {
    days().into_iter().map(|day| NaiveDate::from_epoch_days(day?)).collect()
}

#[test]
fn parts_agree_with_chrono() {
    let parts: [(&str, Part); 7] = [
        ("year", |date| date.year() as u32),
        ("quarter", |date| date.month0() / 3 + 1),
        ("month", Datelike::month),
        ("day_of_month", Datelike::day),
        ("day_of_year", Datelike::ordinal),
        ("day_of_week", |date| date.weekday().number_from_sunday()),
        ("week_of_year", |date| date.iso_week().week()),
    ];
    for (name, oracle) in parts {
        let expected = i32::collect(map(&dates(), |date| oracle(date) as i32));
        assert_eq!(&compute(name, SparkType::Int, &[numbers(SparkType::Date, &days())]), &expected, "{name}");
    }
}

#[test]
fn adding_months_stops_at_the_end_of_one() {
    let months = draw(2, |random| random.next_below(500) as i32);
    let expected = zip_with(&dates(), &months, |date, months| {
        date.checked_add_months(Months::new(*months as u32)).map(|later| later.to_epoch_days())
    });
    let arguments = [numbers(SparkType::Date, &days()), numbers(SparkType::Int, &months)];
    assert_eq!(&compute("add_months", SparkType::Date, &arguments), &i32::collect(expected));
}

#[test]
fn dates_print_as_in_iso_8601() {
    let is_julian = (SparkType::Boolean, flags(days().iter().map(|_| Some(false))));
    let printed = compute("date_to_string", SparkType::String, &[numbers(SparkType::Date, &days()), is_julian]);
    assert_eq!(as_texts(&printed), map(&dates(), NaiveDate::to_string));
}
