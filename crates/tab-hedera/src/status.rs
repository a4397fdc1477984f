//! Hedera's response codes.

use std::fmt;

/// A node's or the network's verdict. It prints as Hedera's name for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Status(pub i32);

macro_rules! statuses {
    ($($name:ident = $code:literal,)*) => {
        impl Status {
            $(
                #[doc = concat!("Code ", stringify!($code), ".")]
                pub const $name: Self = Self($code);
            )*
        }

        impl fmt::Display for Status {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.0 {
                    $($code => f.write_str(stringify!($name)),)*
                    other => write!(f, "status {other}"),
                }
            }
        }
    };
}

statuses! {
    OK = 0,
    INVALID_TRANSACTION = 1,
    PAYER_ACCOUNT_NOT_FOUND = 2,
    INVALID_NODE_ACCOUNT = 3,
    TRANSACTION_EXPIRED = 4,
    INVALID_TRANSACTION_START = 5,
    INVALID_TRANSACTION_DURATION = 6,
    INVALID_SIGNATURE = 7,
    MEMO_TOO_LONG = 8,
    INSUFFICIENT_TX_FEE = 9,
    INSUFFICIENT_PAYER_BALANCE = 10,
    DUPLICATE_TRANSACTION = 11,
    BUSY = 12,
    NOT_SUPPORTED = 13,
    INVALID_ACCOUNT_ID = 15,
    INVALID_CONTRACT_ID = 16,
    INVALID_TRANSACTION_ID = 17,
    RECEIPT_NOT_FOUND = 18,
    UNKNOWN = 21,
    SUCCESS = 22,
    FAIL_INVALID = 23,
    KEY_REQUIRED = 26,
    BAD_ENCODING = 27,
    INSUFFICIENT_ACCOUNT_BALANCE = 28,
    CONTRACT_REVERT_EXECUTED = 33,
    INVALID_PAYER_SIGNATURE = 43,
    INVALID_ACCOUNT_AMOUNTS = 48,
    INVALID_TRANSACTION_BODY = 50,
    TRANSACTION_OVERSIZE = 64,
    PLATFORM_NOT_ACTIVE = 67,
    KEY_PREFIX_MISMATCH = 68,
    PLATFORM_TRANSACTION_NOT_CREATED = 69,
    INVALID_RENEWAL_PERIOD = 70,
    ACCOUNT_DELETED = 72,
    ACCOUNT_REPEATED_IN_ACCOUNT_AMOUNTS = 74,
    AUTORENEW_DURATION_NOT_IN_RANGE = 81,
    INVALID_INITIAL_BALANCE = 85,
    TRANSFER_LIST_SIZE_LIMIT_EXCEEDED = 92,
    INVALID_TOPIC_ID = 150,
    INVALID_TOPIC_MESSAGE = 158,
    INVALID_AUTORENEW_ACCOUNT = 159,
    TOPIC_EXPIRED = 162,
    INVALID_CHUNK_NUMBER = 163,
    INVALID_CHUNK_TRANSACTION_ID = 164,
    ACCOUNT_FROZEN_FOR_TOKEN = 165,
    INVALID_TOKEN_ID = 167,
    TRANSFERS_NOT_ZERO_SUM_FOR_TOKEN = 173,
    ACCOUNT_KYC_NOT_GRANTED_FOR_TOKEN = 176,
    INSUFFICIENT_TOKEN_BALANCE = 178,
    TOKEN_NOT_ASSOCIATED_TO_ACCOUNT = 184,
    TOKEN_ALREADY_ASSOCIATED_TO_ACCOUNT = 194,
    TOKEN_ID_REPEATED_IN_TOKEN_LIST = 197,
    TOKEN_TRANSFER_LIST_SIZE_LIMIT_EXCEEDED = 198,
    EMPTY_TOKEN_TRANSFER_ACCOUNT_AMOUNTS = 200,
    TRANSACTION_ID_FIELD_NOT_ALLOWED = 209,
    INVALID_ZERO_BYTE_IN_STRING = 211,
    MESSAGE_SIZE_TOO_LARGE = 214,
    PAYER_ACCOUNT_DELETED = 256,
    NO_REMAINING_AUTOMATIC_ASSOCIATIONS = 262,
    TOKEN_IS_PAUSED = 265,
    INVALID_ALIAS_KEY = 282,
    UNEXPECTED_TOKEN_DECIMALS = 283,
    SPENDER_DOES_NOT_HAVE_ALLOWANCE = 292,
    INVALID_MAX_AUTO_ASSOCIATIONS = 346,
    THROTTLED_AT_CONSENSUS = 366,
    WAITING_FOR_LEDGER_ID = 375,
    CREATING_SYSTEM_ENTITIES = 396,
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
