//! The boundary between the engine's arrays and columns as the outside world has them.
//!
//! Inside, an array has a physical type only, and its parts are nullable and named by position.
//! Outside, a column has a logical type, names, nullability and perhaps field ids.

pub mod logical;
pub mod vectors;

use crate::SparkType;

/// A column, or a part of one, as a file or another program knows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub of: SparkType,
    pub nullable: bool,
    pub id: Option<i32>,
    /// An array's element, a map's key and value, or a struct's fields.
    pub children: Vec<Field>,
}

impl Field {
    /// A field without ids, in which everything but the keys of maps is nullable.
    pub fn new(name: &str, of: &SparkType) -> Self {
        let children = match of {
            SparkType::Array(element) => vec![Self::new("item", element)],
            SparkType::Map(key, value) => {
                vec![Self { nullable: false, ..Self::new("key", key) }, Self::new("value", value)]
            }
            SparkType::Struct(members) => members.iter().map(|(name, of)| Self::new(name, of)).collect(),
            _ => Vec::new(),
        };
        Self { name: name.into(), of: of.clone(), nullable: true, id: None, children }
    }

    pub fn has_ids(&self) -> bool {
        self.id.is_some() || self.children.iter().any(Self::has_ids)
    }
}
