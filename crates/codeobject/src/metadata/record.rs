//! Converts between trees of values and typed records, from one table of keys for each record.

use rmpv::{Value, ValueRef};

use super::Dialect;

/// A type that is stored as one node of the tree.
pub(super) trait Node: Sized {
    fn read(value: ValueRef, dialect: Dialect) -> Result<Self, String>;
    fn write(&self, dialect: Dialect) -> Value;
}

pub(super) fn text<'v>(value: &'v ValueRef) -> Result<&'v str, String> {
    if let ValueRef::String(text) = value { text.as_str() } else { None }.ok_or_else(|| "is not text".to_owned())
}

impl Node for String {
    fn read(value: ValueRef, _: Dialect) -> Result<Self, String> {
        match value {
            // Unquoted YAML such as `Name: true`.
            ValueRef::Boolean(_) | ValueRef::Integer(_) => Ok(value.to_string()),
            _ => text(&value).map(str::to_owned),
        }
    }

    fn write(&self, _: Dialect) -> Value {
        self.as_str().into()
    }
}

impl Node for u32 {
    fn read(value: ValueRef, _: Dialect) -> Result<Self, String> {
        value.as_u64().and_then(|number| number.try_into().ok()).ok_or_else(|| "is not a 32-bit count".to_owned())
    }

    fn write(&self, _: Dialect) -> Value {
        (*self).into()
    }
}

impl Node for bool {
    fn read(value: ValueRef, _: Dialect) -> Result<Self, String> {
        if let ValueRef::Boolean(flag) = value { Ok(flag) } else { Err("is not true or false".to_owned()) }
    }

    fn write(&self, _: Dialect) -> Value {
        (*self).into()
    }
}

impl<T: Node> Node for Vec<T> {
    fn read(value: ValueRef, dialect: Dialect) -> Result<Self, String> {
        let ValueRef::Array(items) = value else { return Err("is not a list".to_owned()) };
        let read = |(index, item)| T::read(item, dialect).map_err(|error| format!("item {index} {error}"));
        items.into_iter().enumerate().map(read).collect()
    }

    fn write(&self, dialect: Dialect) -> Value {
        self.iter().map(|item| item.write(dialect)).collect()
    }
}

/// A field of a record: an `Option` may be absent, and anything else may not.
pub(super) trait Slot: Sized {
    fn fill(value: Option<ValueRef>, dialect: Dialect) -> Result<Self, String>;
    fn content(&self, dialect: Dialect) -> Option<Value>;
}

impl<T: Node> Slot for T {
    fn fill(value: Option<ValueRef>, dialect: Dialect) -> Result<Self, String> {
        T::read(value.ok_or("is missing")?, dialect)
    }

    fn content(&self, dialect: Dialect) -> Option<Value> {
        Some(self.write(dialect))
    }
}

impl<T: Node> Slot for Option<T> {
    fn fill(value: Option<ValueRef>, dialect: Dialect) -> Result<Self, String> {
        value.map(|value| T::read(value, dialect)).transpose()
    }

    fn content(&self, dialect: Dialect) -> Option<Value> {
        self.as_ref().map(|value| value.write(dialect))
    }
}

/// Removes the value at `path`, and any map that this leaves empty.
pub(super) fn take<'a>(map: &mut Vec<(ValueRef<'a>, ValueRef<'a>)>, path: &[&str]) -> Option<ValueRef<'a>> {
    let (first, rest) = path.split_first()?;
    let index = map.iter().position(|(key, _)| matches!(key, ValueRef::String(key) if key.as_str() == Some(first)))?;
    if rest.is_empty() {
        return Some(map.remove(index).1);
    }
    let ValueRef::Map(inner) = &mut map[index].1 else { return None };
    let value = take(inner, rest)?;
    if inner.is_empty() {
        map.remove(index);
    }
    Some(value)
}

/// Stores `value` at `path`, making the maps on the way.
pub(super) fn put(map: &mut Vec<(Value, Value)>, path: &[&str], value: Value) {
    let Some((&first, rest)) = path.split_first() else { return };
    if rest.is_empty() {
        return map.push((first.into(), value));
    }
    if let Some((_, Value::Map(inner))) = map.iter_mut().find(|(key, _)| key.as_str() == Some(first)) {
        return put(inner, rest, value);
    }
    let mut inner = Vec::new();
    put(&mut inner, rest, value);
    map.push((first.into(), Value::Map(inner)));
}

/// Declares a struct whose fields each have a key in version 3 and a path in version 2. `[]` stands for none.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $type:ty = $v3:expr, $v2:expr;)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
            /// The keys that have no field, with their values.
            pub other: Vec<(Value, Value)>,
        }

        impl Node for $name {
            fn read(value: ValueRef, dialect: Dialect) -> Result<Self, String> {
                let ValueRef::Map(mut map) = value else { return Err("is not a map".to_owned()) };
                Ok(Self {
                    $($field: {
                        let path: &[&str] = if dialect == Dialect::V2 { &$v2 } else { &$v3 };
                        match path.last() {
                            None => Default::default(),
                            Some(key) => Slot::fill(take(&mut map, path), dialect)
                                .map_err(|error| format!("{key} {error}"))?,
                        }
                    },)*
                    other: map.iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
                })
            }

            fn write(&self, dialect: Dialect) -> Value {
                Value::Map(self.entries(dialect, ""))
            }
        }

        impl $name {
            /// The keys and values, but for those of the field named `omitted`.
            pub(super) fn entries(&self, dialect: Dialect, omitted: &str) -> Vec<(Value, Value)> {
                let mut map = self.other.clone();
                $(if stringify!($field) != omitted && let Some(value) = self.$field.content(dialect) {
                    put(&mut map, if dialect == Dialect::V2 { &$v2 } else { &$v3 }, value);
                })*
                match dialect {
                    Dialect::V2 => map.rotate_left(self.other.len()),
                    Dialect::V3 => map.sort_by(|(a, _), (b, _)| a.as_str().cmp(&b.as_str())),
                }
                map
            }
        }
    };
}

/// Declares an enum whose variants are named as in version 2, each with its spelling from version 3.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $first:ident $first_text:literal, $($variant:ident $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
        pub enum $name {
            #[doc = concat!("`", $first_text, "`")]
            #[default]
            $first,
            $(#[doc = concat!("`", $text, "`")] $variant,)*
            /// A word that this crate does not know, as it was written.
            Other(String),
        }

        impl $name {
            /// The word as version 3 spells it.
            pub fn as_str(&self) -> &str {
                match self {
                    Self::$first => $first_text,
                    $(Self::$variant => $text,)*
                    Self::Other(word) => word,
                }
            }
        }

        impl Node for $name {
            fn read(value: ValueRef, dialect: Dialect) -> Result<Self, String> {
                Ok(match (dialect, text(&value)?) {
                    (Dialect::V2, stringify!($first)) | (Dialect::V3, $first_text) => Self::$first,
                    $((Dialect::V2, stringify!($variant)) | (Dialect::V3, $text) => Self::$variant,)*
                    (_, word) => Self::Other(word.to_owned()),
                })
            }

            fn write(&self, dialect: Dialect) -> Value {
                match (dialect, self) {
                    (Dialect::V2, Self::$first) => stringify!($first).into(),
                    $((Dialect::V2, Self::$variant) => stringify!($variant).into(),)*
                    _ => self.as_str().into(),
                }
            }
        }
    };
}

pub(super) use {keywords, record};
