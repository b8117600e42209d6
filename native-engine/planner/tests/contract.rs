//! What Rust mirrors of the messages by hand.

use firesteel_jvm::Request;
use firesteel_planner::proto::{CallbackRequest, Metric};

#[test]
fn requests_have_the_same_names_and_numbers() {
    for (number, request) in (0..).zip(Request::ALL) {
        assert_eq!(request as i32, number);
        assert_eq!(format!("{:?}", CallbackRequest::try_from(number).unwrap()), format!("{request:?}"));
    }
    assert!(CallbackRequest::try_from(Request::ALL.len() as i32).is_err());
}

#[test]
fn every_metric_has_a_place() {
    let metrics = firesteel_runtime::Metrics::default();
    let all: Vec<_> = (0..1000).filter_map(|number| Metric::try_from(number).ok()).collect();
    all.iter().for_each(|metric| metrics.add(*metric, 1));
    assert!(metrics.drain().eq(all.into_iter().map(|metric| (metric as usize, 1))));
}
