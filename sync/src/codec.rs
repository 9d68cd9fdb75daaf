//! The encoding of all that is signed: CBOR maps whose fields are tagged by number. A field may be
//! added under a new number, and an older reader passes over it. `tests/golden.rs` pins the bytes.

use minicbor::{Decode, Encode};

pub(crate) fn encode(value: &impl Encode<()>) -> Vec<u8> {
    minicbor::to_vec(value).expect("writing to a vector cannot fail")
}

pub(crate) fn decode<'a, T: Decode<'a, ()>>(bytes: &'a [u8]) -> Option<T> {
    minicbor::decode(bytes).ok()
}

/// Stores the client protocol's names and ids as plain strings and numbers, so that a change in
/// that protocol is no change here.
pub(crate) mod plain {
    use minicbor::{Decode, Decoder, Encode, Encoder};
    use tabmesh_protocol::{MessageId, Name, RevisionId, TaskId};

    pub trait Plain: Sized {
        type Form: Encode<()> + for<'a> Decode<'a, ()>;

        fn form(&self) -> Self::Form;
        fn of(form: Self::Form) -> Option<Self>;
    }

    impl Plain for Name {
        type Form = String;

        fn form(&self) -> String {
            self.to_string()
        }

        fn of(form: String) -> Option<Self> {
            form.parse().ok()
        }
    }

    macro_rules! ids {
        ($($id:ty),*) => {$(
            impl Plain for $id {
                type Form = u64;

                fn form(&self) -> u64 {
                    self.bits()
                }

                fn of(form: u64) -> Option<Self> {
                    Some(Self::from_bits(form))
                }
            }
        )*};
    }

    ids!(MessageId, RevisionId, TaskId);

    impl<T: Plain> Plain for Option<T> {
        type Form = Option<T::Form>;

        fn form(&self) -> Self::Form {
            self.as_ref().map(T::form)
        }

        fn of(form: Self::Form) -> Option<Self> {
            form.map_or(Some(None), |form| T::of(form).map(Some))
        }
    }

    impl<T: Plain> Plain for Vec<T> {
        type Form = Vec<T::Form>;

        fn form(&self) -> Self::Form {
            self.iter().map(T::form).collect()
        }

        fn of(form: Self::Form) -> Option<Self> {
            form.into_iter().map(T::of).collect()
        }
    }

    pub fn encode<T: Plain, C, W: minicbor::encode::Write>(
        value: &T,
        to: &mut Encoder<W>,
        _: &mut C,
    ) -> Result<(), minicbor::encode::Error<W::Error>> {
        value.form().encode(to, &mut ())
    }

    pub fn decode<T: Plain, C>(
        from: &mut Decoder,
        _: &mut C,
    ) -> Result<T, minicbor::decode::Error> {
        T::of(from.decode()?).ok_or_else(|| minicbor::decode::Error::message("an invalid value"))
    }

    pub fn nil<T: Plain>() -> Option<T> {
        <T::Form as Decode<()>>::nil().and_then(T::of)
    }

    pub fn is_nil<T: Plain>(value: &T) -> bool {
        value.form().is_nil()
    }
}
