//! MessagePack, the encoding of every request and reply.

use std::collections::BTreeMap;

use rmpv::Value as Pack;

use super::{Error, attribute_names, element_types, entry_type};
use crate::value::{Number, Type, Value};

/// Bounds the reader's recursion, which takes two of these for each level of nesting.
const MAX_DEPTH: usize = 256;
const MALFORMED: Error = Error::Malformed("MessagePack");

/// Reads a value of type `ty`.
pub fn decode(mut bytes: &[u8], ty: &Type) -> Result<Value, Error> {
    match rmpv::decode::read_value_with_max_depth(&mut bytes, MAX_DEPTH) {
        Ok(pack) if bytes.is_empty() => unpack(pack, ty),
        _ => Err(MALFORMED),
    }
}

/// Writes `value` as type `ty`. Attributes that it leaves out are null.
pub fn encode(value: &Value, ty: &Type) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &pack(value, ty)?).map_err(|_| MALFORMED)?;
    Ok(bytes)
}

fn unpack(pack: Pack, ty: &Type) -> Result<Value, Error> {
    let text = |text: rmpv::Utf8String| text.into_str().ok_or(MALFORMED);
    Ok(match (pack, ty) {
        (Pack::Nil, _) => Value::Null,
        // The payload can refine an unknown value ("not null"); dropping that is allowed.
        (Pack::Ext(..), _) => Value::Unknown,
        (Pack::Boolean(it), Type::Bool) => Value::Bool(it),
        (Pack::String(it), Type::String) => Value::String(text(it)?),
        (Pack::String(it), Type::Number) => Value::Number(Number::Decimal(text(it)?)),
        (Pack::F32(it), Type::Number) => Value::Number(Number::Float(it.into())),
        (Pack::F64(it), Type::Number) => Value::Number(Number::Float(it)),
        (Pack::Integer(it), Type::Number) => Value::Number(
            it.as_i64().map_or_else(|| Number::Decimal(it.to_string()), Number::Integer),
        ),
        (Pack::Array(pair), Type::Dynamic) => {
            let Ok([Pack::Binary(ty), value]) = <[Pack; 2]>::try_from(pair) else {
                return Err(MALFORMED);
            };
            let ty = serde_json::from_slice(&ty).ok().as_ref().and_then(Type::from_json);
            let ty = ty.ok_or(MALFORMED)?;
            let value = unpack(value, &ty)?;
            Value::Dynamic(ty, Box::new(value))
        }
        (Pack::Array(elements), _) => {
            let types = element_types(ty, elements.len())?;
            let elements = elements.into_iter().zip(types).map(|(it, ty)| unpack(it, ty));
            Value::List(elements.collect::<Result<_, _>>()?)
        }
        (Pack::Map(pairs), _) => {
            let mut entries: BTreeMap<_, _> =
                attribute_names(ty)?.into_iter().map(|name| (name.clone(), Value::Null)).collect();
            for (key, value) in pairs {
                let Pack::String(key) = key else { return Err(MALFORMED) };
                let key = text(key)?;
                let value = unpack(value, entry_type(ty, &key)?)?;
                entries.insert(key, value);
            }
            Value::Map(entries)
        }
        _ => return Err(Error::Mismatch(ty.clone())),
    })
}

fn pack(value: &Value, ty: &Type) -> Result<Pack, Error> {
    Ok(match (value, ty) {
        (Value::Null, _) => Pack::Nil,
        (Value::Unknown, _) => Pack::Ext(0, vec![0]),
        (Value::Bool(it), Type::Bool) => Pack::Boolean(*it),
        (Value::String(it), Type::String) | (Value::Number(Number::Decimal(it)), Type::Number) => {
            it.as_str().into()
        }
        (Value::Number(Number::Integer(it)), Type::Number) => (*it).into(),
        (Value::Number(Number::Float(it)), Type::Number) => Pack::F64(*it),
        (Value::Dynamic(ty, value), Type::Dynamic) => {
            Pack::Array(vec![Pack::Binary(ty.to_json().to_string().into()), pack(value, ty)?])
        }
        (Value::List(elements), _) => {
            let types = element_types(ty, elements.len())?;
            let elements = elements.iter().zip(types).map(|(it, ty)| pack(it, ty));
            Pack::Array(elements.collect::<Result<_, _>>()?)
        }
        (Value::Map(entries), _) => {
            let absent = attribute_names(ty)?.into_iter().filter(|it| !entries.contains_key(*it));
            let pairs = entries.iter().chain(absent.map(|name| (name, &Value::Null)));
            let pairs =
                pairs.map(|(key, it)| Ok((key.as_str().into(), pack(it, entry_type(ty, key)?)?)));
            Pack::Map(pairs.collect::<Result<_, _>>()?)
        }
        _ => return Err(Error::Mismatch(ty.clone())),
    })
}
