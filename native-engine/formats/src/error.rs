//! The errors of readers, and how a reader says that it leaves a split to Spark.

use std::error::Error;
use std::fmt;

use datafusion_common::DataFusionError;

/// A boxed error, because readers pass on the errors of many libraries.
pub type AnyError = Box<dyn Error + Send + Sync>;

/// The reason why a reader leaves a split to Spark. Declining is deliberate, so it is not logged as a warning.
#[derive(Debug)]
pub struct Declined(pub String);

/// A [`Declined`], as the type of error that the caller returns.
pub fn declined<E: From<Declined>>(reason: impl Into<String>) -> E {
    Declined(reason.into()).into()
}

impl Declined {
    /// Finds a `Declined` anywhere in the error's chain of sources.
    pub fn within<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a Self> {
        std::iter::successors(Some(error), |error| (*error).source()).find_map(|error| error.downcast_ref())
    }
}

impl fmt::Display for Declined {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Error for Declined {}

impl From<Declined> for DataFusionError {
    fn from(declined: Declined) -> Self {
        Self::External(Box::new(declined))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reason_is_found_in_either_type_of_error_and_in_no_other() {
        let reason = |error: AnyError| Declined::within(error.as_ref()).map(Declined::to_string);
        assert_eq!(reason(declined("encrypted")).as_deref(), Some("encrypted"));
        assert_eq!(reason(declined::<DataFusionError>("encrypted").into()).as_deref(), Some("encrypted"));
        assert_eq!(reason(DataFusionError::NotImplemented("a fault".into()).into()), None);
    }
}
