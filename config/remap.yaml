# A Remap file:
#   colander --config config/remap.yaml --input testdata/examples/invoices.csv --output out/invoices.json
mappings:
  - from: invoice_date
    to: date
    type: date
    input_date_format: 02-01-2006
    transform: date_format(2006-01-02)
  - {from: client_name, to: customer, required: true, transform: [trim(), upper()]}
  - {from: invoice_amount, to: amount, type: float}
  - {from: internal_id, to: ~}
