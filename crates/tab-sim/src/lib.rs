//! The fault simulator and its auditor. Internal to Tab.
