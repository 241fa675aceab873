# Loads what load.yaml set aside, this time reading amounts with a currency sign.
# An upsert, so that running it twice does no harm.
source: {file: out/rejected-payments.csv}
destination:
  type: postgres
  target_table: staging_payments
  loader: {mode: upsert, keys: [payment_id]}
mappings:
  - {source: payment_id, target: payment_id}
  - {source: account, target: account}
  - {source: amount, target: amount, transform: parseAmount}
  - {source: paid_on, target: paid_on}
